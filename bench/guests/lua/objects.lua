-- Methods through metatables, closures, ipairs and library calls.
local Account = {}
Account.__index = Account
function Account.new(balance) return setmetatable({balance = balance, moves = 0}, Account) end
function Account:deposit(amount)
  self.balance = self.balance + amount
  self.moves = self.moves + 1
end
function Account:is_rich() return self.balance > 5000 end
local function counter()
  local value = 0
  return function() value = value + 1 return value end
end
local accounts, tick, rich = {}, counter(), 0
for i = 1, 1000 do accounts[#accounts + 1] = Account.new(i) end
for _ = 1, 1500 do
  for _, account in ipairs(accounts) do
    account:deposit(math.max(tick() % 7, 2))
    if account:is_rich() then rich = rich + 1 end
  end
end
print(rich)
