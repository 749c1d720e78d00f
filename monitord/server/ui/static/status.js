// Keeps #live fresh and sends the buttons' actions. What a user types into is outside #live, so it is never replaced.
(() => {
  "use strict";
  const $ = (selector, root = document) => root.querySelector(selector);
  const period = 1000 * document.body.dataset.refresh;
  const DONE = {
    accept: "Accepted as normal.",
    forget: "Forgotten.",
    maintenance: "In maintenance.",
    "maintenance/end": "Maintenance ended.",
    verdict: "Verdict saved.",
  };
  let latest = 0;
  let refreshing = false;
  let pressing = false;
  let toastTimer;

  // An address that holds a password cannot be fetched, so it is rebuilt without one.
  const here = (address) => new URL(address, location.origin + location.pathname);
  const get = (address) => fetch(here(address), { signal: AbortSignal.timeout(20000) });

  function replaceLive(fresh) {
    const live = $("#live");
    const focusable = () => [...document.querySelectorAll("#live :is(a, button)")];
    const focused = document.activeElement;
    const hadFocus = live.contains(focused);
    // Plots move to their new boxes and are updated there, which keeps a zoom and spares a flicker.
    const boxes = new Map([...fresh.querySelectorAll(".chart")].map((box) => [box.ariaLabel, box]));
    for (const plot of live.querySelectorAll(".plot")) {
      const box = boxes.get(plot.parentElement.ariaLabel);
      box ? box.append(plot) : Plotly.purge(plot);
    }
    live.replaceWith(fresh);
    if (hadFocus) focusable().find((element) => element.isEqualNode(focused))?.focus({ preventScroll: true });
    dispatchEvent(new Event("refreshed"));
  }

  async function refresh(forced = false) {
    const turn = ++latest;
    refreshing = true;
    try {
      const response = await get(location.search);
      const page = new DOMParser().parseFromString(await response.text(), "text/html");
      if (turn !== latest) return;
      if (!$("#live", page)) throw new Error(`it answers with status ${response.status}`);
      $("#stale").hidden = true;
      const selecting = !getSelection().isCollapsed && $("#live").contains(getSelection().anchorNode);
      if (!forced && (pressing || selecting)) return;
      document.title = page.title;
      replaceLive(document.adoptNode($("#live", page)));
    } catch (error) {
      $("#stale").textContent = `No news from monitord (${error.message}). This is how things stood at ${$("footer time").textContent}.`;
      $("#stale").hidden = false;
    } finally {
      if (turn === latest) refreshing = false;
    }
  }

  async function showSource() {
    const source = await get("api/v1/source").then((response) => response.json()).catch(() => ({}));
    if (source.enabled === false) return;
    $("#source").hidden = !source.enabled || (source.up && !source.problems.length);
    $("#source").textContent = [`Prometheus: ${source.summary}`, ...(source.problems ?? [])].join("\n");
    setTimeout(showSource, period);
  }

  function toast(text, tone) {
    Object.assign($("#toast"), { textContent: text, className: `notice ${tone}`, hidden: false });
    clearTimeout(toastTimer);
    toastTimer = setTimeout(() => { $("#toast").hidden = true; }, 6000);
  }

  async function act(action, body) {
    const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
    const response = await fetch(here(`api/v1/${action}`), request);
    if (!response.ok) {
      const isJson = response.headers.get("Content-Type")?.startsWith("application/json");
      throw new Error(isJson ? (await response.json()).error : await response.text());
    }
    if (action === "forget" && body.host) return location.assign("./");
    toast(DONE[action], "good");
    refresh(true);
  }

  function ask(action, body, question) {
    const dialog = $("#ask");
    const form = $("form", dialog);
    const [confirm, failure] = [$(".primary", form), $("[role=alert]", form)];
    form.reset();
    failure.textContent = "";
    $("h2", form).textContent = question;
    for (const part of form.querySelectorAll("[data-for]")) part.hidden = part.dataset.for !== action;
    for (const input of form.querySelectorAll("input")) input.disabled = input.parentElement.hidden;
    $("[value=cancel]", form).onclick = () => dialog.close();
    form.onsubmit = (event) => {
      event.preventDefault();
      confirm.disabled = true;
      act(action, { ...body, ...Object.fromEntries(new FormData(form)) })
        .then(() => dialog.close(), (error) => { failure.textContent = error.message; })
        .finally(() => { confirm.disabled = false; });
    };
    dialog.showModal();
  }

  addEventListener("click", ({ target }) => {
    const { action, body, question } = target.closest("[data-action]")?.dataset ?? {};
    if (question) ask(action, JSON.parse(body), question);
    else if (action) act(action, JSON.parse(body)).catch((error) => toast(error.message, "bad"));
  });
  addEventListener("pointerdown", () => { pressing = true; });
  for (const name of ["pointerup", "pointercancel", "contextmenu", "blur"]) addEventListener(name, () => { pressing = false; });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input")) return;
    event.preventDefault();
    $(".search input").focus();
  });
  if (location.pathname.endsWith("/hosts")) {
    let typing;
    $(".search input").addEventListener("input", ({ target }) => {
      clearTimeout(typing);
      typing = setTimeout(() => {
        history.replaceState(null, "", `?${new URLSearchParams({ search: target.value })}`);
        refresh(true);
      }, 200);
    });
  }
  const tick = () => document.hidden || refreshing || refresh();
  document.addEventListener("visibilitychange", tick);
  setInterval(tick, period);
  showSource();
})();
