-- About a second of ordinary interpreter work: calls, tables, strings, sorting, garbage.
local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end

for _ = 1, 10 do
  local rows, counts = {}, {}
  for i = 1, 20000 do
    rows[i] = { id = i, name = string.format("item-%d", i * 7919 % 10007) }
  end
  table.sort(rows, function(a, b) return a.name < b.name end)
  for _, row in ipairs(rows) do
    local key = row.name:gsub("%d", function(digit) return digit % 3 end)
    counts[key] = (counts[key] or 0) + 1
  end
  fib(28)
end
