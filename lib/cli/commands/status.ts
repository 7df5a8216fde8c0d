import { messageOf, warn } from '../../config/errors.js';
import { withInheritedParent } from '../../config/inherited-proxy.js';
import { localUrl } from '../../config/listen.js';
import type { Settings } from '../../config/schema.js';
import { ensureAdminPassword, signInLink } from '../../frontends/admin/password.js';
import { CredentialReader } from '../../identity/credentials.js';
import { PROOF_MARGIN_SECONDS } from '../../identity/enrolment/protocol.js';
import { type Enrolment, enrolmentFile } from '../../identity/enrolment/record.js';
import { type StandingCheck, updateStanding } from '../../identity/enrolment/standing.js';
import { type Description, openIdentity, withHubName } from '../../identity/identity.js';
import {
  type DirectoryFindings,
  fetchOwnDirectory,
  judgeDirectory,
  recordDirectory,
} from '../../identity/publish/live-directory.js';
import { formOf } from '../../identity/publish/profile.js';
import { forTerminal } from '../../refusal/escape.js';
import { formatSeconds, toSeconds } from '../../signature/lifetimes.js';
import { type CommonOptions, defineCommand, settingsFor } from '../command.js';
import { inheritedGoodguest } from '../proxy-flags.js';
import { table } from '../table.js';

interface Options extends CommonOptions {
  readonly json?: boolean;
  readonly offline?: boolean;
}

export const command = defineCommand(
  'status',
  "Show this proxy's key, whether sites can verify it, and a link to its status page. Exits 1 if its hub has revoked it.",
  'goodguest status --json',
)
  .option('--json', 'print one JSON object')
  .option('--offline', 'go by the records alone, without asking identity.url or the hub')
  .action(async (options: Options) => {
    const given = settingsFor(options);
    const { enrolment, failure } = (await currentEnrolment(given, options)) ?? {};
    const settings = withHubName(given);
    const listenerUrl = localUrl(settings.identity.listen);
    const identity = await openIdentity(settings, { listenerUrl, warn: console.error, watch: false });
    const description = identity.describe();
    const findings = enrolment || options.offline ? undefined : await checkDirectory(settings);
    const proofExpires = enrolment && !enrolment.revoked ? enrolment.proofExpires : findings?.proofsExpire;
    const status = {
      ...description,
      summary: summaryOf(description, enrolment, findings),
      published: enrolment ? !enrolment.revoked && !hasLapsed(enrolment) : findings?.published,
      problems: findings?.problems,
      notes: findings?.notes,
      productToken: settings.identity.productToken,
      hubUrl: enrolment?.hubUrl,
      organisation: enrolment?.organisation,
      member: enrolment?.member,
      proofExpires: proofExpires && formatSeconds(proofExpires),
      hubError: failure,
    };
    await identity.close();
    const rows = Object.entries({
      Standing: status.standing,
      Reason: status.reason,
      Key: status.keyId,
      Name: status.productToken,
      [enrolment ? 'Hub' : 'Identity']: status.agentUrl,
      Member: enrolment && `${enrolment.member} of ${enrolment.organisation}`,
      'Proof expires': status.proofExpires,
      Unconfirmed: failure,
      'Status page': options.json ? undefined : statusPageOf(settings),
    }).filter((row): row is [string, string] => row[1] !== undefined);
    const remarks = [...(status.problems ?? []), ...(status.notes ?? [])].map(
      (line) => `- ${forTerminal(line)}`,
    );
    console.log(
      options.json ? JSON.stringify(status) : [table(rows), '', status.summary, ...remarks].join('\n'),
    );
    if (status.standing === 'revoked') process.exitCode = 1;
  });

async function checkDirectory(settings: Settings): Promise<DirectoryFindings> {
  const { url, keyFile, form } = settings.identity;
  if (url === undefined) return { published: false, problems: [], notes: [] };
  // A goodguest opens no tunnel, so it cannot be a parent.
  const routed = (await inheritedGoodguest()) ? settings : withInheritedParent(settings, process.env);
  const audit = await fetchOwnDirectory(routed, url, Date.now);
  const now = toSeconds(Date.now());
  try {
    recordDirectory(settings, audit, now);
  } catch (error) {
    warn(messageOf(error));
  }
  const { ring } = new CredentialReader(settings.stateDir).read(keyFile, now);
  return judgeDirectory(audit, ring, formOf(form, url), now);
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

/** The description is that of a proxy started just now, which takes its key to be listed. */
function summaryOf(
  { summary, signsPublicSites, refusesPublicSites, agentUrl }: Description,
  enrolment?: Enrolment,
  findings?: DirectoryFindings,
): string {
  if (enrolment?.revoked && !refusesPublicSites) {
    return `${summary} A proxy that was signing with the key refuses every request instead.`;
  }
  if (enrolment && signsPublicSites && hasLapsed(enrolment)) {
    return `The key's proof has lapsed, so sites cannot verify requests until it is renewed at ${enrolment.hubUrl}.`;
  }
  if (!findings || !signsPublicSites) return summary;
  if (findings.problems.length === 0)
    return `Every request is signed, and sites can verify it with the key at ${agentUrl}.`;
  const fault = findings.published
    ? `the directory at ${agentUrl} needs attention`
    : 'sites cannot verify it';
  return `Every request is signed, but ${fault}. Run "goodguest publish" and deploy the files, or check the identity listener.`;
}

function hasLapsed({ proofExpires }: Enrolment): boolean {
  return proofExpires - toSeconds(Date.now()) < PROOF_MARGIN_SECONDS;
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
