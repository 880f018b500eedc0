@echo off
rem Set up if need be, then run `subsetlab` with these arguments.
setlocal
if not defined SUBSETLAB_VENV set "SUBSETLAB_VENV=%~dp0..\.venv"
call "%~dp0setup.cmd" || exit /b 1
"%SUBSETLAB_VENV%\Scripts\python.exe" -P -m subsetlab %*
