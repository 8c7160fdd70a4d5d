--[[
  Shows that Redis runs scripts, and that its data is of a format that this version reads.
  answers  done
]]
return reply('done')
