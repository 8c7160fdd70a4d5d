--[[
  Lends out tasks that are due. One that is not finished in time is due again.
  args     count, lend_ms
  answers  taken { task... }
]]
local tasks = redis.call('ZRANGEBYSCORE', 'errand:due', '-inf', now, 'LIMIT', 0, args.count)
for _, task in ipairs(tasks) do schedule(task, now + args.lend_ms) end
return reply('taken', tasks)
