--[[
  Makes a distillation due that a caller has asked for.
  args     session
  writes   task distill
  replies  done
]]
make_due('distill:' .. args.session .. ':asked')
return reply('done')
