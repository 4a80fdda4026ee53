// A mock model that echoes its prompt, and fails on one.
module.exports = class {
  id = () => "moody";
  callApi = async (prompt) => (prompt.includes("rot") ? { error: "The model did not answer." } : { output: prompt });
};
