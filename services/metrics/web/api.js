// @ts-check

const patienceMillis = 15_000;

/**
 * Returns the JSON of one of the page's routes.
 * @param {string} path
 * @param {Record<string, string>} query
 */
export async function get(path, query) {
  // The page's own address may hold a user and a password, which fetch refuses. The browser sends them all the same.
  const url = new URL(`page/${path}?${new URLSearchParams(query)}`, location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(patienceMillis) }).catch(() => {
    throw new Error("tickscale does not answer");
  });
  if (!response.ok) throw new Error((await response.text()).trim() || response.statusText);
  return response.json();
}

/**
 * Loads and shows something now, and again after each pause while the page is visible. It returns a function that
 * does so at once. An answer that a later request has overtaken is dropped.
 * @template T
 * @param {() => number} pauseMillis
 * @param {() => Promise<T>} load
 * @param {(value: T) => void} show
 * @param {(message: string) => void} fail is told "" after a success
 */
export function keepFresh(pauseMillis, load, show, fail) {
  let timer = 0, newest = 0;
  async function refresh() {
    clearTimeout(timer);
    const request = ++newest;
    let failure = "";
    try {
      const value = await load();
      if (request === newest) show(value);
    } catch (error) {
      failure = error instanceof Error ? error.message : String(error);
    }
    if (request !== newest) return;
    fail(failure);
    if (!document.hidden) timer = setTimeout(refresh, pauseMillis());
  }
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  refresh();
  return refresh;
}
