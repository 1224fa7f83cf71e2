-- Several reads of one moment. MULTI would do, but a Redis that is out of memory refuses it.
-- ARGV: for each command, the number of its words and then those words.
local replies, at = {}, 1
while at <= #ARGV do
  local last = at + tonumber(ARGV[at])
  replies[#replies + 1] = redis.call(unpack(ARGV, at + 1, last))
  at = last + 1
end
return replies
