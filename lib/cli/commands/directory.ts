import { auditDirectory } from '../../verifier/audit.js';
import { namedDirectory, retrieveDirectory, retriever } from '../../verifier/retrieve.js';
import { type CommonOptions, defineCommand, repeated, settingsFor } from '../command.js';
import { describeAudit } from '../findings.js';

interface Options extends CommonOptions {
  readonly allowPrivate?: string[];
  readonly json?: boolean;
}

export const command = defineCommand(
  'directory',
  "Audit a key directory: its status, media type and cache age, and each key's id and proof.",
  'goodguest directory https://bots.example.com',
)
  .argument('<url>', "an agent's origin, or the directory's own URL")
  .option('--allow-private <cidr>', 'let the directory be at these addresses (repeatable)', repeated)
  .option('--json', 'print the audit as one JSON line')
  .action(async (url: string, options: Options) => {
    const settings = settingsFor(options, { 'network.allowPrivate': options.allowPrivate });
    const directory = namedDirectory(url);
    const answer = await retrieveDirectory(retriever(settings), directory);
    const audit = auditDirectory(directory, answer, Date.now() / 1000);
    console.log(options.json ? JSON.stringify(audit) : describeAudit(audit));
    process.exitCode = audit.ok ? 0 : 1;
  });
