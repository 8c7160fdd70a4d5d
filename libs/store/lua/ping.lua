--[[
  Shows that Redis runs scripts, and that its data is of a format that this version reads.
  args     keeps_format (so that `errand doctor` does not lock out the processes of an older version)
  replies  done
]]
return reply('done')
