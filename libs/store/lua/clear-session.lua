--[[
  Notes that a session's memory is about to be erased, unless it has a job in its line. A copy that
  is being made of it fails, as it does after a job.
  args     key, name, holder? { name, owner } (of the lease of a channel that asks for this)
  writes   session
  replies  found { session } | missing | busy | fenced
]]
--- @include session
-- An older clearing has been finished by one of these, unless all of their processes died.
local KEPT = 10

local holder = args.holder
if holder and redis.call('HGET', keys.channel(holder.name), 'owner') ~= holder.owner then return reply('fenced') end
local id = find_session(args.key, args.name)
if not id then return reply('missing') end
if redis.call('LLEN', keys.line(id)) > 0 then return reply('busy') end
local clearings = {}
for at in string.gmatch(redis.call('HGET', keys.session(id), 'clearings') or '', '%S+') do
  clearings[#clearings + 1] = at
end
clearings[#clearings + 1] = string.format('%d', now)
if #clearings > KEPT then table.remove(clearings, 1) end
redis.call('HSET', keys.session(id), 'cleared', now, 'clearings', table.concat(clearings, ' '))
redis.call('HDEL', keys.session(id), 'version')
return reply('found', { session = session_view(id) })
