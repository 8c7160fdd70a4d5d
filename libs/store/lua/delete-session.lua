--[[
  Frees a session's name, cancels its jobs, and makes the erasing of all that it stored due.
  args     key, name
  answers  found view | missing
]]
--- @include session
--- @include stop
local id = find_session(args.key, args.name)
if not id then return reply('missing') end
local view = session_view(id)
retire_session(id, args)
cancel_line(id, args.key)
for _, job in ipairs(redis.call('ZRANGE', session_key(id, 'jobs'), 0, -1)) do
  if has_ended(redis.call('HGET', job_key(job), 'status')) then make_due('forget:' .. job) end
end
return reply('found', view)
