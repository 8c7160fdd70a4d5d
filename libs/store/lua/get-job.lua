--[[
  Reads a job.
  args     job
  replies  found { view } | missing
]]
--- @include view
if redis.call('EXISTS', keys.job(args.job)) == 0 then return reply('missing') end
return reply('found', { view = job_view(args.job) })
