import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { folder } from './files.js';

const NAMES =
  'DNS:site.test,DNS:*.site.test,DNS:*.other.test,DNS:*.github.io,DNS:github.io,IP:127.0.0.1,IP:::1';
const REQUEST = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=test';

const home = folder();
const keyFile = join(home, 'key.pem');

/** Commands started through `commands.js` trust this file; the test process itself does not. */
export const certificateFile = join(home, 'certificate.pem');

execFileSync(
  'openssl',
  [...REQUEST.split(' '), '-addext', `subjectAltName=${NAMES}`, '-keyout', keyFile, '-out', certificateFile],
  { stdio: 'ignore' },
);

export const credentials = { key: readFileSync(keyFile), cert: readFileSync(certificateFile) };
