// Runs plans in real Node: a JSON list of them comes in, and a list of their orders goes out.
// A plan has zero timers, immediates, ticks, microtasks and cancels, and is started in `poll`.
//
// Node's zero timer is a 1 ms timer. Two measures make it mean "the next timers phase": time is
// let pass before that phase, and a run is repeated if a timer fired in the phase that set it.
'use strict';
const fs = require('fs');

const ATTEMPTS = 200;

function letTimersFallDue() {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2.1); // sleeps, in milliseconds
}

// Gives the order, or null if the run was disturbed.
function run(plan, resolve) {
  const order = [];
  const waiting = new Map(); // how to cancel each job that has not ended
  let inTimers = false;
  let disturbed = false;

  function setZeroTimer(fire) {
    let phaseIsOver = !inTimers;
    const timer = setTimeout(() => {
      disturbed ||= !phaseIsOver;
      inTimers = true;
      fire();
    }, 0);
    if (inTimers) {
      setImmediate(() => {
        phaseIsOver = true;
        letTimersFallDue();
      });
    } else {
      letTimersFallDue();
    }
    return () => clearTimeout(timer);
  }

  function schedule(step, fire) {
    if (step.timer) return setZeroTimer(fire);
    if (step.immediate) {
      const immediate = setImmediate(() => {
        inTimers = false;
        fire();
      });
      return () => clearImmediate(immediate);
    }
    (step.tick ? process.nextTick : queueMicrotask)(() => waiting.has(step.name) && fire());
    return () => {};
  }

  function callback(steps) {
    for (const step of steps) {
      if (step.cancel) {
        waiting.get(step.cancel.name)?.();
        waiting.delete(step.cancel.name);
        continue;
      }
      waiting.set(step.name, schedule(step, () => {
        waiting.delete(step.name);
        order.push(step.name);
        callback([...step.then ?? [], ...step.finally ?? []]);
      }));
    }
    if (waiting.size === 0) resolve(disturbed ? null : order);
  }

  fs.stat('.', () => callback(plan.jobs));
}

async function orderOf(plan) {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    const order = await new Promise((resolve) => run(plan, resolve));
    if (order) return order;
  }
  throw new Error(`no undisturbed run of ${JSON.stringify(plan)}`);
}

async function main() {
  const orders = [];
  for (const plan of JSON.parse(fs.readFileSync(0, 'utf8'))) orders.push(await orderOf(plan));
  console.log(JSON.stringify(orders));
}

main();
