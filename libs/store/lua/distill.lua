--[[
  Makes a distillation due that somebody has asked for.
  args     session
  answers  done
]]
make_due('distill:' .. args.session .. ':asked')
return reply('done')
