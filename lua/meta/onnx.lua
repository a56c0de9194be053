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

---@param model Model
---@param path string Text if it ends in .onnxtxt.
---@param options? {weights?: "auto"|"inside"|"outside", strip?: boolean}
---@return {bytes: integer, data?: string, data_bytes?: integer, lossy: boolean} saved
function onnx.save(model, path, options) end

---The whole model, or the given nodes after the initializers that they read.
---@param model Model
---@param options? {nodes?: Node[], elements?: integer} A tensor of more elements prints as {...}.
---@return string
function onnx.text(model, options) end

---Raises, once for each change, if another program has written to a file whose weights are in use.
function onnx.check_files() end

return onnx
