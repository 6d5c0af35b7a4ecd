// `make lint` runs this from the repository's root, with the tools that it has installed under target/.

import { createRequire } from "node:module";

const require = createRequire(new URL("../../target/typescript/package.json", import.meta.url));
const { configs: javascript } = require("@eslint/js");
const { configs: typescript } = require("typescript-eslint");

export default [
  { ignores: ["**/.weir-build", "**/eslint.config.js"] },
  javascript.recommended,
  ...typescript.strictTypeChecked,
  ...typescript.stylisticTypeChecked,
  {
    languageOptions: {
      parserOptions: { project: ["tsconfig.json", "tsconfig.node.json"], tsconfigRootDir: import.meta.dirname },
    },
    rules: {
      // The type checker does this, for JavaScript too.
      "no-undef": "off",
      // An index into a column is in range by construction, and a check would cost every row.
      "@typescript-eslint/no-non-null-assertion": "off",
      "@typescript-eslint/no-invalid-void-type": ["error", { allowAsThisParameter: true }],
      "@typescript-eslint/no-confusing-void-expression": ["error", { ignoreVoidReturningFunctions: true }],
      "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
      "@typescript-eslint/no-floating-promises": [
        "error",
        { allowForKnownSafeCalls: [{ from: "package", package: "node:test", name: "test" }] },
      ],
    },
  },
];
