// The Lua scripts by which replicas count their payments in Redis. A day is one hash, so eviction takes all or none:
//
//   total SCOPE            what has been spent
//   entry ID               one for each payment, and `last` names the latest
//   carried LEDGER SCOPE   how much of the total one ledger spent before it joined
//   overcharged HOST       the host claimed more than it was offered
//   lost                   a replica has found that an entry is missing
//
// Every replica follows `last`, and keeps it in its own ledger as a checkpoint. A restart or a failover loses the
// latest writes first, so if the checkpoint is still there, all earlier entries are. If it is not, nothing is put
// back, since a replica that is gone may have paid more: the day is marked as lost.

const KEEP_SECONDS = 2 * 86_400;

/** The script that runs `body` unless the day is lost. It returns the body's result, and the new checkpoint. */
const scriptOf = (body: string): string => `
local day, licence, input = KEYS[1], KEYS[2], cjson.decode(ARGV[1])
local function get(field) return redis.call('HGET', day, field) end
local function number(field) return tonumber(get(field)) or 0 end
local function set(field, value)
  redis.call('HSET', day, field, value)
  redis.call('EXPIRE', day, ${KEEP_SECONDS})
end
local function add(scope, micros) set('total ' .. scope, number('total ' .. scope) + micros) end
local function append(id)
  set('entry ' .. id, 1)
  set('last', id)
end

for _, id in ipairs(input.checkpoints) do
  if not get('entry ' .. id) and not get('lost') then set('lost', 1) end
end
if get('lost') then return {'payments-lost'} end

for _, earlier in ipairs(input.earlier) do
  local field = 'carried ' .. earlier.ledger .. ' ' .. earlier.scope
  if earlier.micros > number(field) then
    add(earlier.scope, earlier.micros - number(field))
    set(field, earlier.micros)
    append(input.carryId)
  end
end

local function run() ${body} return 'done' end
return {run(), redis.call('HLEN', day), get('last')}`;

export const VERIFY = scriptOf('');

// With no `id`, it only looks for an obstacle.
// A licence's key names the payment for it until another request relies on it. From then on it cannot be released.
export const BOOK = scriptOf(`
  if licence and redis.call('EXISTS', licence) == 1 then
    if input.id then redis.call('SET', licence, 'held') end
    return 'licence-held'
  end
  if get('overcharged ' .. input.host) then return 'host-overcharged' end
  for _, cap in ipairs(input.caps) do
    if number('total ' .. cap.scope) + input.micros > cap.micros then return 'cap ' .. cap.scope end
  end
  if input.id then
    for _, scope in ipairs(input.scopes) do add(scope, input.micros) end
    if licence then redis.call('SET', licence, input.id) end
    append(input.id)
  end`);

export const SETTLE = scriptOf(`
  if not get('entry ' .. input.id) or licence and redis.call('GET', licence) ~= input.id then return 'kept' end
  if licence then redis.call('DEL', licence) end
  if input.claimed then set('overcharged ' .. input.host, 1) end
  for _, scope in ipairs(input.scopes) do add(scope, -input.refund) end`);
