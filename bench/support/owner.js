/** Runs `work` with an owner for the tests' servers, and stops them when it ends, or when the script does. */
export async function withOwner(work) {
  const teardowns = [];
  const stopAll = () => Promise.all(teardowns.map((stop) => stop()));
  process.on('exit', stopAll);
  try {
    return await work({ teardown: (stop) => teardowns.push(stop) });
  } finally {
    process.off('exit', stopAll);
    await stopAll();
  }
}
