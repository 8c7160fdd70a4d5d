--[[
  Says that a worker and its slots are there for a while, or gone. Keys' shares follow the total.
  args     worker, slots, for_ms (0 when it leaves)
  answers  done
]]
--- @include admission
mark_format()
redis.call('ZADD', 'errand:workers', now + args.for_ms - 1, args.slots .. ':' .. args.worker)
redis.call('ZREMRANGEBYSCORE', 'errand:workers', '-inf', '(' .. now)
for _, key in ipairs(redis.call('HKEYS', 'errand:caps')) do admit(key) end
return reply('done')
