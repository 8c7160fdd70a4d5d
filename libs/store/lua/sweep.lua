--[[
  Lends out tasks that are due. A task that is not finished in time is due again.
  args     count, lend_ms
  writes   due
  replies  taken { tasks }
]]
local tasks = redis.call('ZRANGEBYSCORE', keys.due, '-inf', now, 'LIMIT', 0, args.count)
for _, task in ipairs(tasks) do schedule(task, now + args.lend_ms) end
return reply('taken', { tasks = tasks })
