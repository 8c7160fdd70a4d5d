--[[
  Notes that a session's memory is about to be erased, unless it has a job in its line. A copy that
  is being made of it fails, as it does after a job.
  args     key, name
  writes   session
  replies  found { session } | missing | busy
]]
--- @include session
local id = find_session(args.key, args.name)
if not id then return reply('missing') end
if redis.call('LLEN', keys.line(id)) > 0 then return reply('busy') end
redis.call('HSET', keys.session(id), 'cleared', now)
redis.call('HDEL', keys.session(id), 'version')
return reply('found', { session = session_view(id) })
