"""Starts Chromium with a DevTools port and attaches to it, as browser-use does.

browse_by_port.py CHROMIUM FLAG PROFILE URL...
"""

import asyncio
import socket
import sys
from urllib.request import urlopen

from playwright.async_api import async_playwright


async def main(executable, flag, profile, *urls):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    flags = [
        "--headless",
        "--no-sandbox",
        flag,
        f"--remote-debugging-port={port}",
        f"--user-data-dir={profile}",
    ]
    quiet = asyncio.subprocess.DEVNULL
    process = await asyncio.create_subprocess_exec(executable, *flags, "about:blank", stderr=quiet)
    while process.returncode is None:
        try:
            urlopen(f"http://localhost:{port}/json/version").close()
            break
        except OSError:
            await asyncio.sleep(0.1)

    # Playwright's client is another process.
    async with async_playwright() as playwright:
        page = await (await playwright.chromium.connect_over_cdp(f"http://localhost:{port}")).new_page()
        for url in urls:
            await page.goto(url)
            print(page.url, await page.inner_text("body"))
    process.terminate()
    await process.wait()


asyncio.run(main(*sys.argv[1:]))
