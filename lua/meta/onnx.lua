---@meta govsh.core.onnx
-- ONNX models in files and as text.

---@class govsh.core.onnx
local onnx = {}

---A faulty graph loads, and so does a model whose weights cannot be read.
---@param path string Binary, or ONNX's text syntax.
---@return Model
function onnx.load(path) end

---@param text string In ONNX's text syntax.
---@return Model
function onnx.parse(text) end

---The weights that were found missing or faulty when the model was loaded.
---@param model Model
---@return string? problem With the first of them.
---@return integer count
function onnx.unreadable(model) end

---@class govsh.SaveOptions
---@field weights? "auto"|"inside"|"outside"
---@field strip? boolean
---@field shard? integer The most bytes in one file of external data.
---@field force? boolean Leave out what cannot be kept, in place of raising.
---@field is_open_model? boolean It is a version of the open model, and so may replace that.

---@class govsh.Saved
---@field bytes integer
---@field data_files string[]
---@field data_bytes? integer
---@field losses? string What `force` left out, in words.
---@field dropped_annotations integer Those of values that are gone.
---@field broke_link boolean The path was a link, and is now a file.

---Goes through govsh.core.door.
---@param model Model
---@param path string Text if it ends in .onnxtxt.
---@param options? govsh.SaveOptions
---@return govsh.Saved
function onnx.save(model, path, options) end

---The whole model, or the given nodes after the initializers that they read.
---@param model Model
---@param options? {nodes?: Node[], elements?: integer} A tensor of more elements prints as {...}.
---@return string
function onnx.text(model, options) end

---Raises, once for each change, if another program has written to a file whose weights are in use.
function onnx.check_files() end

---@return boolean changed Whether that has ever happened to a file that is still open.
function onnx.files_changed() end

---@param model Model
---@return Value[] values Those of the main graph that its training information reads or updates.
function onnx.training_values(model) end

---@param model Model
---@return boolean has Training information, quantization annotations or sharding that name values.
function onnx.has_references(model) end

return onnx
