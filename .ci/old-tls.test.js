// Old TLS, as GnuTLS serves it. Run from the built project's root: node .ci/old-tls.test.js. It needs gnutls-bin.
import { certify, dhparam } from '../test/outbound/support.js';
import { serve } from '../test/support/commands.js';
import { save } from '../test/support/files.js';
import { closedAddress } from '../test/support/site.js';
import { isolate, portOf, startProgram } from './support.js';

// gnutls-serv listens on every interface.
isolate();
const { default: t } = await import('tap');

await t.test('old sites, served by GnuTLS', { timeout: 60_000 }, async (t) => {
  const root = certify('Root');
  const { certFile, keyFile } = certify('Old', { issuer: root, name: 'old.test', rsa: true });
  const dhparams = save('dh.pem', dhparam('modp2'));
  const TLS12 = 'NORMAL:-VERS-ALL:+VERS-TLS1.2';
  for (const [name, priority] of Object.entries({
    'no renegotiation_info': `${TLS12}:%DISABLE_SAFE_RENEGOTIATION`,
    'a small DHE group first': `${TLS12}:-KX-ALL:+DHE-RSA:+RSA:%SERVER_PRECEDENCE`,
  })) {
    const address = await closedAddress();
    const files = ['--x509certfile', certFile, '--x509keyfile', keyFile, '--dhparams', dhparams];
    await startProgram(t, address, 'gnutls-serv', [
      '--http',
      '-p',
      portOf(address),
      '--priority',
      priority,
      ...files,
    ]);
    const network = { connectTo: { 'old.test:443': address } };
    const proxy = await serve(t, { network }, { env: { NODE_EXTRA_CA_CERTS: root.certFile } });
    t.has(await proxy.get('https://old.test/a'), { status: 200, problem: undefined }, name);
  }
});
