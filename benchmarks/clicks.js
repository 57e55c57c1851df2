// Runs before the page's scripts. `waitUntilIdle()` resolves, once the page is idle, to the time from the last
// input event to the frame after the last DOM mutation.

const IDLE_MS = 200;
let [pendingCount, inputTime, changeTime, paintTime] = [0, 0, 0, 0];

function recordMutation() {
  changeTime = performance.now();
  requestAnimationFrame(() => setTimeout(() => (paintTime = performance.now())));
}

const originalFetch = window.fetch;
window.fetch = (address, ...rest) => {
  if (String(address).endsWith("/progress")) return originalFetch(address, ...rest);
  pendingCount++;
  return originalFetch(address, ...rest).finally(() => {
    pendingCount--;
    changeTime = window.responseTime = performance.now();
  });
};
for (const name of ["click", "keydown", "input"])
  addEventListener(name, () => (inputTime = changeTime = performance.now()), true);
const observerOptions = { subtree: true, childList: true, attributes: true, characterData: true };
new MutationObserver(
  (mutations) => mutations.some(({ target }) => target.closest?.(".attnviz")) && recordMutation(),
).observe(document, observerOptions);

window.waitUntilIdle = async () => {
  while (pendingCount || paintTime < inputTime || performance.now() - Math.max(changeTime, paintTime) < IDLE_MS) {
    await new Promise((resolve) => setTimeout(resolve, 50));
    if (!pendingCount && performance.now() - changeTime > 3000)
      throw new Error("No DOM mutation within 3000 ms of the input event.");
  }
  return { ms: paintTime - inputTime, afterResponse: paintTime - window.responseTime };
};
