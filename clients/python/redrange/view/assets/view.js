// The parts marked data-live are fetched again until their runs have ended.
const PAUSE_MS = 1000;

async function refresh() {
  if (!document.hidden) {
    const response = await fetch(location.href).catch(() => null);
    document.getElementById("stale").hidden = Boolean(response?.ok);
    if (response?.ok) {
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      for (const part of document.querySelectorAll("[data-live]")) {
        const fresh = page.getElementById(part.id);
        if (!fresh) return location.reload();
        part.replaceWith(fresh);
      }
    }
  }
  follow();
}

function follow() {
  if (document.querySelector("[data-live]")) setTimeout(refresh, PAUSE_MS);
}

follow();
