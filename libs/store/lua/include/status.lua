local function set_status(job, status)
  if job.status == status then return end
  if job.status then
    redis.call('ZREM', api_key(job.key, job.status), job.id)
    redis.call('HINCRBY', 'errand:counts', job.status, -1)
  end
  redis.call('ZADD', api_key(job.key, status), 0, job.id)
  if not has_ended(status) then redis.call('HINCRBY', 'errand:counts', status, 1) end
  redis.call('HSET', job_key(job.id), 'status', status)
  job.status = status
end
