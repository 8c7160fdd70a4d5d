--[[
  Frees a session's name, cancels its jobs, and makes the erasing of all that it stored due. The same
  goes for the sessions of the jobs that its jobs delegated to, since they hold its files.
  args     key, name
  writes   session, names, sessions, subsessions, all that cancel.lua does; tasks forget and erase
  replies  found { session } | missing
]]
--- @include session
--- @include stop
local function delete_session(id)
  retire_session(id)
  cancel_line(id, args.key)
  for _, job in ipairs(redis.call('ZRANGE', keys.history(id), 0, -1)) do
    if has_ended(redis.call('HGET', keys.job(job), 'status')) then make_due('forget:' .. job) end
  end
  for _, child in ipairs(redis.call('SMEMBERS', keys.subsessions(id))) do delete_session(child) end
end

local id = find_session(args.key, args.name)
if not id then return reply('missing') end
local view = session_view(id)
delete_session(id)
return reply('found', { session = view })
