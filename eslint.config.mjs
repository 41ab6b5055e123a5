import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: [".venv/", "build*/"] },
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  {
    files: ["src/**/*.js"],
    languageOptions: { globals: globals.browser },
  },
  {
    // Browser tests run in Node.js and hand functions to the page.
    files: ["{tests,bench}/**/*.{js,cjs,mjs}"],
    languageOptions: { globals: { ...globals.node, ...globals.browser } },
  },
];
