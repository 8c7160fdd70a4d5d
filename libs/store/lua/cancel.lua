--[[
  Sets the cancel flag. The holder finds it with its next append; a job without one is ended here.
  args     job
  answers  done
]]
--- @include stop
local job = read_job(args.job)
if job then
  cancel(job)
  admit(job.key)
end
return reply('done')
