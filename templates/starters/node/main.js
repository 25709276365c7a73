const fs = require("node:fs");

const { name } = JSON.parse(fs.readFileSync(0, "utf8"));
console.log(JSON.stringify({ greeting: `Hello, ${name}!` }));
