--[[
  Notes that a worker and its slots are there for a while, or gone. Keys' shares follow the total.
  The jobs that other workers have declined are offered again, since this one may be newer.
  args     worker, slots, for_ms (0 when it leaves)
  writes   workers, declined, admission
  replies  done
]]
--- @include admission
redis.call('ZADD', keys.workers, now + args.for_ms - 1, args.slots .. ':' .. args.worker)
redis.call('ZREMRANGEBYSCORE', keys.workers, '-inf', '(' .. now)
for _, key in ipairs(redis.call('HKEYS', keys.caps)) do admit(key) end
for _, id in ipairs(args.for_ms > 0 and redis.call('SMEMBERS', keys.declined) or {}) do
  if redis.call('SISMEMBER', keys.decliners(id), args.worker) == 0 then
    redis.call('SREM', keys.declined, id)
    make_ready(read_job(id))
  end
end
return reply('done')
