// Prints the milliseconds that importing the named package takes.
const start = performance.now();
await import(process.argv[2] ?? "");
console.log(performance.now() - start);

export {};
