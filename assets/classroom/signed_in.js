// A tab whose sign-in has ended loses its connection, but would go on showing its last page.
window.subsetlabSignedIn ??= setInterval(async () => {
  const reply = await fetch("/_class/signed-in").then((response) => response.text(), () => "");
  if (reply === "no") location.reload();
}, 2000);
