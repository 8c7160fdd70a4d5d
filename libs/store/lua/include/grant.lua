--- @include view

-- Makes args.owner the holder. A job's claims are numbered, so that staging folders have an order.
local function take(job)
  redis.call('HSET', job_key(job.id), 'owner', args.owner, 'appended', 0)
  redis.call('HINCRBY', job_key(job.id), 'claim', 1)
end

local function granted(job)
  return reply('granted', job_view(job.id), redis.call('HGETALL', session_key(job.session)),
    redis.call('LRANGE', log_key(job.id), 0, -1))
end
