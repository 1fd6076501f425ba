// Usage: node node_waits.js COUNT DELAY_NS. Prints how long each setTimeout took, in nanoseconds.
const [count, delay] = process.argv.slice(2).map(Number);
const took = [];

function wait() {
  const began = process.hrtime.bigint();
  setTimeout(() => {
    took.push(Number(process.hrtime.bigint() - began));
    if (took.length < count) wait();
    else console.log(JSON.stringify(took));
  }, delay / 1e6);
}

wait();
