/** Every proxy of the soak serves these two agents. */
export const AGENTS = {
  reader: { password: 'reads', use: ['ai-input'] },
  trainer: { password: 'trains', use: ['ai-train'] },
};

export const authorizationOf = (agent) =>
  `Basic ${Buffer.from(`${agent}:${AGENTS[agent].password}`).toString('base64')}`;

/** Text that only `agent` may ever be shown. */
export const secretOf = (agent) => `private-to-${agent}`;

/** An answer, with its headers, holds no secret of another agent's. */
export function checkPrivacy(findings, name, { agent, headers, body }) {
  const headerText = JSON.stringify(headers);
  const leaked = Object.keys(AGENTS)
    .filter((other) => other !== agent)
    .map(secretOf)
    .find((secret) => headerText.includes(secret) || body.includes(secret));
  findings.expect('privacy', !leaked, `"${name}" showed ${leaked} to ${agent}: ${headerText}`);
}
