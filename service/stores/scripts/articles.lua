-- Reads articles and their encodings at one instant. `store.lua` has the keys.
--
-- ARGV: whether the caller knows the store to hold data, the encoder, then the ids.

-- Or an absent article would be taken for a deleted one.
local refused = refusal(ARGV[1])
if refused then return refused end

local found = {}
for i = 3, #ARGV do
  local id = ARGV[i]
  local text = call('HGET', 'texts', id)
  if text then
    found[#found + 1] = {id, call('HGET', 'articles', id), call('ZSCORE', 'stored', id),
      call('HGET', 'encodings:' .. ARGV[2], text) or ''}
  end
end
return found
