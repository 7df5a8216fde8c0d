import { messageOf, warn } from '../../config/errors.js';
import { aboutIdentity, identityOf, ownIdentities } from '../../config/identities.js';
import { withInheritedParent } from '../../config/inherited-proxy.js';
import { localUrl } from '../../config/listen.js';
import type { Settings } from '../../config/schema.js';
import { ensureAdminPassword, signInLink } from '../../frontends/admin/password.js';
import { CredentialReader } from '../../identity/credentials.js';
import { enrolmentFile } from '../../identity/enrolment/record.js';
import { type StandingCheck, updateStanding } from '../../identity/enrolment/standing.js';
import { optionsForAgent } from '../../identity/identities.js';
import { type Description, Identity } from '../../identity/identity.js';
import {
  type DirectoryFindings,
  fetchOwnDirectory,
  judgeDirectory,
  recordDirectory,
} from '../../identity/publish/live-directory.js';
import { formOf } from '../../identity/publish/profile.js';
import { forTerminal } from '../../refusal/escape.js';
import { toSeconds } from '../../signature/lifetimes.js';
import { defineCommand, settingsFor } from '../command.js';
import { chosenIdentity, type IdentityFlags, withAgentFlag } from '../identity-flags.js';
import { inheritedGoodguest } from '../proxy-flags.js';
import { table } from '../table.js';

interface Options extends IdentityFlags {
  readonly json?: boolean;
  readonly offline?: boolean;
}

export const command = withAgentFlag(
  defineCommand(
    'status',
    "Show this proxy's key, whether sites can verify it, and a link to its status page. Exits 1 if its hub has revoked it.",
    'goodguest status --json',
  ),
)
  .option('--json', 'print one JSON object')
  .option('--offline', 'go by the records alone, without asking identity.url or the hub')
  .action(status);

async function status(options: Options): Promise<void> {
  const all = settingsFor(options);
  const settings = chosenIdentity(options, all);
  const { enrolment, failure } = (await currentEnrolment(settings, options)) ?? {};
  const general = { listenerUrl: localUrl(all.identity.listen), warn: console.error, watch: false };
  const identity = new Identity(settings, optionsForAgent(all, options.agent, general));
  const description = identity.describe();
  const findings = enrolment || options.offline ? undefined : await checkDirectory(settings).catch(warnOf);
  const publication = { ...identity.publication(), ...findings };
  await identity.close();
  const report = {
    ...description,
    ...publication,
    summary: aboutIdentity(all, options.agent, summaryOf(description, publication)),
    hubUrl: enrolment?.hubUrl,
    organisation: enrolment?.organisation,
    member: enrolment?.member,
    hubError: failure,
  };
  if (report.standing === 'revoked') process.exitCode = 1;
  if (options.json) return console.log(JSON.stringify(report));

  const others = [...ownIdentities(all).values()].map(
    (agent) => `${identityOf(all, agent).productToken} (--agent ${agent})`,
  );
  const rows = Object.entries({
    Standing: report.standing,
    Reason: report.reason,
    Key: report.keyId,
    Name: report.productToken,
    [enrolment ? 'Hub' : 'Identity']: report.agentUrl,
    Member: enrolment && `${enrolment.member} of ${enrolment.organisation}`,
    'Proof expires': report.proofExpires,
    Unconfirmed: failure,
    'Other names': options.agent === undefined && others.length > 0 ? others.join(', ') : undefined,
    'Status page': statusPageOf(all),
  }).filter((row): row is [string, string] => row[1] !== undefined);
  const remarks = [...(report.problems ?? []), ...(report.notes ?? [])].map(
    (line) => `- ${forTerminal(line)}`,
  );
  console.log([table(rows), '', report.summary, ...remarks].join('\n'));
}

async function checkDirectory(settings: Settings): Promise<DirectoryFindings | undefined> {
  const { url, keyFile, form } = settings.identity;
  if (url === undefined) return undefined;
  // A goodguest opens no tunnel, so it cannot be a parent.
  const routed = (await inheritedGoodguest()) ? settings : withInheritedParent(settings, process.env);
  const audit = await fetchOwnDirectory(routed, url, Date.now);
  const now = toSeconds(Date.now());
  try {
    recordDirectory(settings, audit, now);
  } catch (error) {
    warnOf(error);
  }
  const { ring } = new CredentialReader(settings.stateDir).read(keyFile, now);
  return judgeDirectory(audit, ring, formOf(form, url), now);
}

function warnOf(error: unknown): undefined {
  warn(messageOf(error));
}

/** A password that cannot be read is no reason to withhold the rest. */
function statusPageOf(settings: Settings): string {
  const url = localUrl(settings.admin.listen);
  try {
    return signInLink(url, ensureAdminPassword(settings, console.error));
  } catch (error) {
    return `${url} (${messageOf(error)})`;
  }
}

/** The description is that of a proxy started just now, which cannot tell whether its key is listed. */
function summaryOf(
  { summary, standing, signsPublicSites, refusesPublicSites, agentUrl }: Description,
  { published, problems }: Partial<DirectoryFindings>,
): string {
  if (standing === 'revoked' && !refusesPublicSites)
    return `${summary} A proxy that was signing with the key refuses every request instead.`;
  if (!signsPublicSites) return summary;
  if (standing === 'enrolled' && !published)
    return `The key's proof has lapsed, so sites cannot verify requests until it is renewed at ${agentUrl}.`;
  if (!problems) return summary;
  if (problems.length === 0)
    return `Every request is signed, and sites can verify it with the key at ${agentUrl}.`;
  const fault = published ? `the directory at ${agentUrl} needs attention` : 'sites cannot verify it';
  return `Every request is signed, but ${fault}. Run "goodguest publish" and deploy the files, or check the identity listener.`;
}

async function currentEnrolment(
  settings: Settings,
  { offline }: Options,
): Promise<StandingCheck | undefined> {
  const file = enrolmentFile(settings.stateDir);
  const enrolment = file.read();
  if (!enrolment || offline || enrolment.revoked?.isFinal) return enrolment && { enrolment };
  return updateStanding(file, enrolment, { settings, now: Date.now });
}
