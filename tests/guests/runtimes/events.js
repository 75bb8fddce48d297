// A hot loop, the pool of threads for files and zlib, a child process, a worker, and a timer.
const { exec } = require('child_process');
const { readFile } = require('fs/promises');
const { Worker } = require('worker_threads');
const { gzip } = require('zlib');

let sum = 0;
for (let i = 0; i < 2e6; i++) sum += i % 7;
console.log(sum);
readFile(__filename).then(text => gzip(text, (_, packed) => {
  console.log(packed.length);
  exec('echo from a child', (_, output) => {
    console.log(output);
    new Worker('require("worker_threads").parentPort.postMessage(7)', { eval: true })
      .on('message', status => setTimeout(() => process.exit(status), 50));
  });
}));
