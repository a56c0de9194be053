std = "lua54"
max_line_length = 120
self = false

-- Annotations declare functions without bodies.
files["lua/meta"] = { unused_args = false, ignore = { "211", "241" } }
-- govsh gives its scripts the module as a global.
for _, folder in ipairs { "tests", "scripts", "share" } do
    files[folder] = { read_globals = { "gov" } }
end
