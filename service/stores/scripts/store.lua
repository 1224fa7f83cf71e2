-- The Redis store's writes, each atomic. It is loaded with a `#!lua` line at the top, which makes
-- Redis refuse a write up front when it is out of memory, so none stops half-way.
--
-- ARGV: the operation's name, the time, a token for its change, its own arguments, and last
-- whether the caller knows the store to hold data.
-- Every key starts with `gateformer:`:
--   meta                 hash    format, number and token of the log's head, latest, clicks, pins,
--                                encoder, and the place of a migration in progress
--   filling              string  the token of a fill in progress (fill.lua), or FENCE
--   changes              stream  the change log; an entry's id is its number
--   articles, texts      hash    id → JSON, and id → hash of its text
--   stored               zset    id by the time it was stored
--   deleted              zset    id by the time it was deleted
--   uses, unused         hash, set   text hash → articles that have it; hashes that may have none
--   encodings:ENCODER    hash    text hash → encoding; `encoders` is the set of ENCODERs
--   events, event_ids    stream, set
--   events:READER        list    the reader's entries in `events`
--   clicks:READER        zset    the history, by time; `readers` has READERs by last event
--   tallies:READER       hash    a kind of event, then the article id → how many `events` holds
--   shown:READER         zset    the reader's own impressions in `events`, by time
--   counts:BUCKET        hash    one of COUNT_LETTERS, then the article id → that number
--   pairs:BUCKET         hash    JSON of the two article ids → readers
--   buckets, touched     zset    BUCKETs by start, and by when they were last added to

local now, token = ARGV[2], ARGV[3]
local operations = {}

local refused = refusal(table.remove(ARGV))
if refused then return refused end

local function append(payload)
  local previous = call('HGET', 'meta', 'token') or ''
  local number = call('HINCRBY', 'meta', 'number', 1)
  call('HSET', 'meta', 'token', token)
  if call('HSETNX', 'meta', 'format', FORMAT) == 1 then call('SET', 'filling', FENCE) end
  call('XADD', 'changes', string.format('%d-0', number),
    'token', token, 'previous', previous, 'at', now, 'payload', payload)
end

local function release_text(id)
  local text = call('HGET', 'texts', id)
  if text and call('HINCRBY', 'uses', text, -1) == 0 then
    call('HDEL', 'uses', text)
    call('SADD', 'unused', text)
  end
end

local function remove_articles(ids)
  for _, id in ipairs(ids) do
    release_text(id)
    call('HDEL', 'texts', id)
    call('HDEL', 'articles', id)
    call('ZREM', 'stored', id)
  end
  if #ids > 0 then append(cjson.encode({articles = ids})) end
  return #ids
end

-- Returns the reader whose event the stream entry was.
local function remove_event(entry)
  local event = decode_event(entry[2][4], entry[1])
  if event.id then call('SREM', 'event_ids', event.id) end
  call('XDEL', 'events', event.entry)
  unindex_event(event)
  return event.reader
end

-- cjson writes an empty table as an object.
local function as_array(rows)
  return #rows > 0 and cjson.encode(rows) or '[]'
end

local function older(key, before, limit)
  return call('ZRANGE', key, '-inf', '(' .. before, 'BYSCORE', 'LIMIT', 0, limit)
end

-- The encoder, then each article's id, JSON, text hash and encoding.
function operations.put_articles()
  local encoder, ids = ARGV[4], {}
  call('SADD', 'encoders', encoder)
  for i = 5, #ARGV, 4 do
    local id, text = ARGV[i], ARGV[i + 2]
    call('HINCRBY', 'uses', text, 1)
    release_text(id)
    call('HSET', 'texts', id, text)
    call('HSET', 'articles', id, ARGV[i + 1])
    call('ZADD', 'stored', now, id)
    call('ZREM', 'deleted', id)
    call('HSETNX', 'encodings:' .. encoder, text, ARGV[i + 3])
    ids[#ids + 1] = id
  end
  append('{"articles":' .. as_array(ids) .. '}')
  return #ids
end

function operations.delete_article()
  if call('HEXISTS', 'articles', ARGV[4]) == 0 then return 0 end
  call('ZADD', 'deleted', now, ARGV[4])
  return remove_articles({ARGV[4]})
end

-- The encoder, then each text hash and encoding.
function operations.put_encodings()
  call('SADD', 'encoders', ARGV[4])
  for i = 5, #ARGV, 2 do
    call('HSETNX', 'encodings:' .. ARGV[4], ARGV[i], ARGV[i + 1])
    if call('HEXISTS', 'uses', ARGV[i]) == 0 then call('SADD', 'unused', ARGV[i]) end
  end
end

function operations.adopt_encoder()
  local encoder, previous = ARGV[4], call('HGET', 'meta', 'encoder')
  if previous == encoder then return end
  for _, other in ipairs(previous and call('SMEMBERS', 'encoders') or {}) do
    if other ~= encoder and other ~= previous then
      call('UNLINK', 'encodings:' .. other)
      call('SREM', 'encoders', other)
    end
  end
  call('HSET', 'meta', 'encoder', encoder)
end

function operations.put_pins()
  call('HSET', 'meta', 'pins', ARGV[4])
  append('{"pins":true}')
end

-- Each event as a JSON array, and its attention.
function operations.add_events()
  local events, readers = {}, {}
  for i = 4, #ARGV, 2 do
    local event = decode_event(ARGV[i])
    if not event.id or call('SADD', 'event_ids', event.id) == 1 then
      event.entry = call('XADD', 'events', '*', 'at', now, 'event', ARGV[i])
      call('RPUSH', 'events:' .. event.reader, event.entry)
      if event.clicked then
        -- The number orders clicks of one instant, and keeps repeats of one article apart.
        event.click = string.format('%016d', call('HINCRBY', 'meta', 'clicks', 1)) .. event.article
        call('ZADD', 'clicks:' .. event.reader, event.at, event.click)
      end
      event.attention, events[#events + 1] = tonumber(ARGV[i + 1]), event
      readers[event.reader] = readers[event.reader] or event.clicked
    end
  end
  if #events == 0 then return 0 end

  sort_by_time(events)
  local latest, counts, moves = events[#events].at, count_events(events, now)
  for reader, clicked in pairs(readers) do
    if clicked then
      call('ZADD', 'readers', now, reader)
      call('ZREMRANGEBYRANK', 'clicks:' .. reader, 0, -HISTORY_LIMIT - 1)
    else
      call('ZADD', 'readers', 'XX', now, reader)
    end
  end
  call('HSET', 'meta', 'latest', math.max(latest, tonumber(call('HGET', 'meta', 'latest')) or latest))
  append(string.format('{"counts":%s,"pairs":%s,"latest":%.17g}',
    as_array(counts), as_array(moves), latest))
  return #events
end

-- The reader, and how many of their events to remove. Returns how many things went: call again
-- until none does.
function operations.delete_reader()
  local reader = ARGV[4]
  local entries = call('LPOP', 'events:' .. reader, ARGV[5]) or {}
  for _, id in ipairs(entries) do remove_event(call('XRANGE', 'events', id, id)[1]) end
  call('ZREM', 'readers', reader)
  return #entries + call('DEL', 'clicks:' .. reader)
end

-- The cut-offs for events, readers, articles, changes and deletions, then how many of each kind to
-- remove. Returns how many things went: call again until none does.
function operations.prune()
  local page = ARGV[9]
  local removed = remove_articles(older('stored', ARGV[6], page))
  for _, id in ipairs(older('deleted', ARGV[8], page)) do
    removed = removed + call('ZREM', 'deleted', id)
  end
  for _, entry in ipairs(call('XRANGE', 'events', '-', '+', 'COUNT', page)) do
    if tonumber(entry[2][2]) >= tonumber(ARGV[4]) then break end
    call('LPOP', 'events:' .. remove_event(entry))
    removed = removed + 1
  end
  for _, bucket in ipairs(older('touched', ARGV[4], page)) do
    call('UNLINK', 'counts:' .. bucket)
    call('UNLINK', 'pairs:' .. bucket)
    call('ZREM', 'buckets', bucket)
    removed = removed + call('ZREM', 'touched', bucket)
  end
  for _, reader in ipairs(older('readers', ARGV[5], page)) do
    call('DEL', 'clicks:' .. reader)
    removed = removed + call('ZREM', 'readers', reader)
  end
  for _, entry in ipairs(call('XRANGE', 'changes', '-', '+', 'COUNT', 50)) do
    if tonumber(entry[2][6]) >= tonumber(ARGV[7]) then break end
    removed = removed + call('XDEL', 'changes', entry[1])
  end
  local encoders = call('SMEMBERS', 'encoders')
  for _, text in ipairs(call('SPOP', 'unused', page)) do
    if call('HEXISTS', 'uses', text) == 0 then
      for _, encoder in ipairs(encoders) do call('HDEL', 'encodings:' .. encoder, text) end
    end
    removed = removed + 1
  end
  return removed
end

return operations[ARGV[1]]()
