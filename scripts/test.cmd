@echo off
rem Set up if need be, then run pytest on several cores with these arguments.
setlocal
if not defined SUBSETLAB_VENV set "SUBSETLAB_VENV=%~dp0..\.venv"
call "%~dp0setup.cmd" test || exit /b 1
pushd "%~dp0.."
"%SUBSETLAB_VENV%\Scripts\python.exe" -P -m pytest --numprocesses=logical --maxprocesses=4 %*
set status=%errorlevel%
popd
exit /b %status%
