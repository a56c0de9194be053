-- Operators that keep some of their input's elements.

---@type table<string, OperatorEntry>
return {
    NonZero = { sized_by_data = true },
    Unique = { sized_by_data = true },
}
