// "@ctx/script-sdk" has only types.
export {};
