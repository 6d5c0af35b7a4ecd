// `make lint` runs this from the repository's root. The rules are the TypeScript SDK's, and a ban on parsing markup.

import shared from "../../../guest-sdk/typescript/eslint.config.js";

const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe"];

export default [
  ...shared,
  {
    languageOptions: { parserOptions: { project: ["tsconfig.json"], tsconfigRootDir: import.meta.dirname } },
    rules: { "no-restricted-properties": ["error", ...markup.map((property) => ({ property }))] },
  },
];
