// A Selenium agent that knows nothing of goodguest: node selenium-agent.js FLAG URL...
import { Builder, By } from 'selenium-webdriver';
import chrome from 'selenium-webdriver/chrome.js';

const [flag, ...urls] = process.argv.slice(2);
const options = new chrome.Options()
  .addArguments('--headless', '--no-sandbox', '--disable-gpu', flag)
  .enableBidi();
const driver = await new Builder()
  .forBrowser('chrome')
  .setChromeOptions(options)
  // With no path, Selenium Manager would look for a driver on the web.
  .setChromeService(new chrome.ServiceBuilder('/usr/bin/chromedriver'))
  .build();
await (
  await driver.getBidi()
).status;
for (const url of urls) {
  await driver.get(url);
  console.log(await driver.getCurrentUrl(), await driver.findElement(By.css('body')).getText());
}
await driver.quit();
