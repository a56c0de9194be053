-- Git's diff driver for ONNX files. Git passes PATH OLD-FILE OLD-HASH OLD-MODE NEW-FILE NEW-HASH NEW-MODE, and then the
-- new path of a file that was moved. For a file with conflicts it passes only the path.

local gov = require "govsh"

local path, old, _, _, new, _, _, new_path = ...
if not new then
    print(path and path .. " is unmerged" or "usage: git config diff.onnx.command 'govsh " .. arg[0] .. "'")
    return
end

local function model(file)
    return file == "/dev/null" and gov.new() or file
end

local difference = gov.diff(model(old), model(new))
difference.before, difference.after = "a/" .. path, "b/" .. (new_path or path)
gov.display(difference)
