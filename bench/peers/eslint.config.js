import js from "@eslint/js";

export default [
  { ignores: ["replicon/"] },
  js.configs.recommended,
  // tsc finds undefined names, and knows Node's globals.
  { rules: { "no-undef": "off", eqeqeq: "error", "prefer-const": "error" } },
];
