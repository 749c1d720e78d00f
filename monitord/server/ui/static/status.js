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
  const LONGEST_PAUSE = 30000; // a forgotten selection must not freeze a screen on the wall
  let pausedAt = null;
  let signedOut = false;
  let latest = 0;
  let refreshing = false;
  let pressing = false;
  let toastTimer;

  // An address that holds a password cannot be fetched, so it is rebuilt without one.
  const here = (address) => new URL(address, location.origin + new URL(document.baseURI).pathname);
  const get = (address) => fetch(here(address), { signal: AbortSignal.timeout(20000) });

  // Dims the page and says why it is not current.
  function showStale(why, tone = "bad") {
    $("#stale span").textContent = `${why} This is how things stood at ${$("footer time").textContent}.`;
    $("#stale button").hidden = !signedOut;
    Object.assign($("#stale"), { className: `notice ${tone}`, hidden: false });
  }

  // Asking again would only bring up the browser's password box over and over.
  function signOut() {
    signedOut = true;
    showStale("Your token has expired or was withdrawn. Sign in with a new one.");
  }

  const selecting = () => !getSelection().isCollapsed && getSelection().containsNode($("#live"), true);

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
      if (response.status === 401) return signOut();
      if (!$("#live", page)) throw new Error(`it answers with status ${response.status}`);
      if (response.redirected) return location.replace(response.url); // its host or incident is gone
      document.title = page.title;
      if (!forced && (pressing || selecting()) && Date.now() - (pausedAt ??= Date.now()) < LONGEST_PAUSE) {
        // Not under a pressed button, since the notice moves the page.
        if (!pressing) showStale("Paused while text is selected.", "warn");
        return;
      }
      pausedAt = null;
      $("#stale").hidden = true;
      replaceLive(document.adoptNode($("#live", page)));
    } catch (error) {
      if (turn === latest) showStale(`No news from monitord: ${error instanceof TypeError ? "it cannot be reached" : error.message}.`);
    } finally {
      if (turn === latest) refreshing = false;
    }
  }

  async function showSource() {
    if (signedOut) return;
    const source = await get("api/v1/source").then((response) => response.json()).catch(() => ({}));
    if (source.enabled === false) return;
    $("#source").hidden = !source.enabled || (source.up && !source.problems.length);
    $("#source").textContent = [`Prometheus: ${source.summary}`, ...(source.problems ?? [])].join("\n");
    setTimeout(showSource, period);
  }

  function toast(text) {
    Object.assign($("#toast"), { textContent: text, hidden: false });
    clearTimeout(toastTimer);
    toastTimer = setTimeout(() => { $("#toast").hidden = true; }, 6000);
  }

  async function act(action, body) {
    const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
    const response = await fetch(here(`api/v1/${action}`), request).catch(() => {
      throw new Error("monitord cannot be reached, so this may not have been done. Try again once it is back.");
    });
    if (response.status === 401) signOut();
    if (!response.ok) {
      const isJson = response.headers.get("Content-Type")?.startsWith("application/json");
      throw new Error(isJson ? (await response.json()).error : `The proxy answers with status ${response.status}, so this may not have been done.`);
    }
    if (action === "forget" && body.host) return location.assign(here("./"));
    toast(body.verdict === null ? "Verdict withdrawn." : DONE[body.accept ? "accept" : action]);
    refresh(true);
  }

  function ask(action, body, question) {
    const dialog = $("#ask");
    const form = $("form", dialog);
    const [confirm, failure] = [$(".primary", form), $("[role=alert]", form)];
    form.reset();
    failure.textContent = "";
    $("h2", form).textContent = question;
    const kind = body.accept ? `${action}+accept` : body.verdict === null ? "withdraw" : action;
    for (const part of form.querySelectorAll("[data-for]")) part.hidden = !part.dataset.for.split(" ").includes(kind);
    for (const input of form.querySelectorAll("input")) {
      input.disabled = input.parentElement.hidden;
      input.value = body[input.name] ?? input.defaultValue;
    }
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
    if (action) ask(action, JSON.parse(body), question);
  });
  $("#stale button").onclick = () => location.reload();
  document.addEventListener("selectionchange", () => pausedAt && !selecting() && tick());
  addEventListener("pointerdown", () => { pressing = true; });
  for (const name of ["pointerup", "pointercancel", "contextmenu", "blur"]) addEventListener(name, () => { pressing = false; });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target.matches("input, select")) return;
    event.preventDefault();
    $(".search input").focus();
  });
  if (location.pathname.endsWith("/hosts")) {
    let typing;
    $(".search input").addEventListener("input", ({ target }) => {
      clearTimeout(typing);
      typing = setTimeout(() => {
        const query = new URLSearchParams(location.search);
        query.set("search", target.value);
        query.delete("offset");
        history.replaceState(null, "", `?${query}`);
        refresh(true);
      }, 200);
    });
  }
  const tick = () => document.hidden || signedOut || refreshing || refresh();
  document.addEventListener("visibilitychange", tick);
  setInterval(tick, period);
  showSource();
})();
