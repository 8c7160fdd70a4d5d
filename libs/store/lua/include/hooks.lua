-- Makes the delivery of one of a job's events due, if the job has a webhook.
local function notify(job, event)
  if not job.webhook then return end
  local name = job.id .. ':' .. event
  redis.call('HSET', 'errand:hooks', name, cjson.encode({ key = job.key, url = job.webhook }))
  make_due('hook:' .. name)
end
