import { chmodSync, mkdtempSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { credentials } from '../../test/support/certificate.js';
import { closedAddress } from '../../test/support/site.js';
import { start } from '../support/processes.js';
import { FILES } from './content.js';
import { listening } from './listening.js';

const freePort = async () => (await closedAddress()).split(':')[1];

/**
 * Every address in 127.0.0.0/8 is a site. A request with no signature gets 428, unless it says
 * `Purpose: unsigned`; with `Purpose: logged`, its signature is kept for `takeSignatures`. So is
 * that of every request under /cached/ and /stored/, signed or not, which shows how many a cache let through.
 */
export async function startNginx() {
  // Not a test folder: nginx and Squid give up root, and must still read it.
  const home = mkdtempSync(join(tmpdir(), 'goodguest-bench-'));
  chmodSync(home, 0o755);
  process.on('exit', () => rmSync(home, { recursive: true, force: true }));
  const [port, tlsPort] = [await freePort(), await freePort()];
  const files = { ...FILES, 'site.pem': credentials.cert, 'nginx.conf': configuration(port, tlsPort) };
  for (const [name, content] of Object.entries(files)) {
    writeFileSync(join(home, name), content);
    chmodSync(join(home, name), 0o644);
  }
  writeFileSync(join(home, 'site.key'), credentials.key, { mode: 0o600 });

  const nginx = start('nginx', ['-p', home, '-c', 'nginx.conf']);
  await listening(nginx, `127.0.0.1:${port}`);
  const takeSignatures = () => {
    const lines = readFileSync(join(home, 'signatures.log'), 'utf8').split('\n').slice(0, -1);
    truncateSync(join(home, 'signatures.log'));
    return lines.map((line) => JSON.parse(line));
  };
  return { home, port, tlsPort, takeSignatures, stop: nginx.stop };
}

function configuration(port, tlsPort) {
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
    (use) => `${use}_temp_path tmp;`,
  );
  return `daemon off; pid nginx.pid; error_log stderr; worker_processes 1;
events { worker_connections 16384; }
http {
  ${temporary.join(' ')}
  types { text/html html; text/plain txt; application/rsl+xml xml; }
  sendfile on; open_file_cache max=16; keepalive_requests 100000000; keepalive_timeout 300s;
  map "$http_purpose:$http_signature" $lacks_signature { ":" 1; "signed:" 1; "logged:" 1; default 0; }
  map $http_purpose $logged { logged 1; default 0; }
  # 127.0.0.1, and one other site in ten, has the full robots.txt and a licence. 127.200.0.0/24 has the large one.
  map $server_addr $robots { ~^127[.]200[.]0[.] /large.txt; ~1$ /full.txt; default /short.txt; }
  log_format signatures escape=json '{"url":"$scheme://$http_host$request_uri","signature":"$http_signature",'
    '"signature-input":"$http_signature_input","signature-agent":"$http_signature_agent"}';
  access_log signatures.log signatures if=$logged;
  server {
    # nginx cannot listen on a range of addresses, so it listens on all and serves loopback alone.
    listen ${port} backlog=4096; allow 127.0.0.0/8; deny all;
    # Debian's Squid 5.7 (GnuTLS) fails on an answer from nginx over TLS 1.3.
    listen 127.0.0.1:${tlsPort} ssl; ssl_certificate site.pem; ssl_certificate_key site.key; ssl_protocols TLSv1.2;
    root .;
    if ($lacks_signature) { return 428; }
    location /articles/ { etag off; add_header Last-Modified ""; try_files /page.html =404; }
    location /cached/ {
      add_header Cache-Control max-age=3600; access_log signatures.log signatures;
      try_files /page.html =404;
    }
    location /stored/ {
      add_header Cache-Control max-age=3600; access_log signatures.log signatures;
      try_files /medium.html =404;
    }
    location /large/ { etag off; add_header Last-Modified ""; try_files /large.html =404; }
    location ~ ^/(robots.txt|licence.xml)$ {
      sub_filter_types *; sub_filter @HOST@ $host; sub_filter @ORIGIN@ $scheme://$http_host;
      try_files $uri $robots =404;
    }
    location / { return 404; }
  }
}
`;
}
