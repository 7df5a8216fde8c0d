import { messageOf } from '../../config/errors.js';
import { localUrl } from '../../config/listen.js';
import type { Settings } from '../../config/schema.js';
import { ensureAdminPassword, signInLink } from '../../frontends/admin/password.js';
import { PROOF_MARGIN_SECONDS } from '../../identity/enrolment/protocol.js';
import { type Enrolment, enrolmentFile } from '../../identity/enrolment/record.js';
import { type StandingCheck, updateStanding } from '../../identity/enrolment/standing.js';
import { type Description, openIdentity, withHubName } from '../../identity/identity.js';
import { formatSeconds, toSeconds } from '../../signature/lifetimes.js';
import { type CommonOptions, defineCommand, settingsFor } from '../command.js';
import { table } from '../table.js';

interface Options extends CommonOptions {
  readonly json?: boolean;
  readonly offline?: boolean;
}

export const command = defineCommand(
  'status',
  "Show this proxy's key, its standing and a link to its status page. Exits 1 if its hub has revoked it.",
  'goodguest status --json',
)
  .option('--json', 'print one JSON object')
  .option('--offline', 'go by the record alone, without asking the hub')
  .action(async (options: Options) => {
    const given = settingsFor(options);
    const { enrolment, failure } = (await currentEnrolment(given, options)) ?? {};
    const settings = withHubName(given);
    const listenerUrl = localUrl(settings.identity.listen);
    const identity = await openIdentity(settings, { listenerUrl, warn: console.error, watch: false });
    const description = identity.describe();
    const status = {
      ...description,
      summary: summaryOf(description, enrolment),
      productToken: settings.identity.productToken,
      hubUrl: enrolment?.hubUrl,
      organisation: enrolment?.organisation,
      member: enrolment?.member,
      proofExpires: enrolment && !enrolment.revoked ? formatSeconds(enrolment.proofExpires) : undefined,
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
    console.log(options.json ? JSON.stringify(status) : `${table(rows)}\n\n${status.summary}`);
    if (status.standing === 'revoked') process.exitCode = 1;
  });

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
  { summary, signsPublicSites, refusesPublicSites }: Description,
  enrolment?: Enrolment,
): string {
  if (enrolment?.revoked && !refusesPublicSites) {
    return `${summary} A proxy that was signing with the key refuses every request instead.`;
  }
  if (
    enrolment &&
    signsPublicSites &&
    enrolment.proofExpires - toSeconds(Date.now()) < PROOF_MARGIN_SECONDS
  ) {
    return `The key's proof has lapsed, so sites cannot verify requests until it is renewed at ${enrolment.hubUrl}.`;
  }
  return summary;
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
