import { defineCommand } from './command.js';
import { inviteCommand } from './hub/invite.js';
import { listCommand } from './hub/list.js';
import { revokeCommand } from './hub/revoke.js';
import { SERVE_EXAMPLE, serveCommand } from './hub/serve.js';

export const command = defineCommand(
  'hub',
  'Run and manage a hub: one name and one key directory for many proxies.',
  SERVE_EXAMPLE,
)
  .addCommand(serveCommand)
  .addCommand(inviteCommand)
  .addCommand(listCommand)
  .addCommand(revokeCommand);
