import type { Target } from '../../http/target.js';
import { auditDirectory, type DirectoryAudit } from '../../verifier/audit.js';
import { namedDirectories, retrieveDirectory } from '../../verifier/directories.js';
import { retriever } from '../../verifier/retrieve.js';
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
  .argument('<url>', "an agent's URL, or its directory's")
  .option('--allow-private <cidr>', 'let the directory be at these addresses (repeatable)', repeated)
  .option('--json', 'print the audit as one JSON line')
  .action(async (url: string, options: Options) => {
    const settings = settingsFor(options, { 'network.allowPrivate': options.allowPrivate });
    const retrieve = retriever(settings);
    // The string form names an origin, and the dictionary form a URL with a path.
    const isDictionaryForm = /[^:/]\/[^/"\s]/.test(url);
    const auditAt = async (directory: Target): Promise<DirectoryAudit> =>
      auditDirectory(
        directory,
        await retrieveDirectory(retrieve, directory),
        Date.now() / 1000,
        isDictionaryForm,
      );

    const [named, below] = namedDirectories(url);
    let audit = await auditAt(named);
    if (below && audit.status && audit.keys.length === 0) {
      const other = await auditAt(below);
      if (other.keys.length > 0) audit = other;
    }
    console.log(options.json ? JSON.stringify(audit) : describeAudit(audit));
    process.exitCode = audit.ok ? 0 : 1;
  });
